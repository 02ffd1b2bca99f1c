"""Small, awkward Cycles scenes, in none of which Quell's defaults may lose to Blender's."""
