"""The modelling layers, behind the interface in `base`."""
