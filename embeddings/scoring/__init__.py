"""Dense scoring on a device: neighbours, dense models and regression."""
