"""The engines that train on this process's cores."""
