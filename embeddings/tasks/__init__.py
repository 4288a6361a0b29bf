"""Whole jobs over models: classifying text, describing and drawing. None knows of argparse."""
