"""Devices, and what is scored on them: neighbours and dense layers."""
