"""The properties of a scene, a view layer and the machine, and the options that they make."""
