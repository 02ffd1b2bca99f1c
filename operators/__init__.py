"""What Blender does: the render hook, the button, the node and bakes."""
