"""What the networks get wrong, and the corrections around them. `stage` has them in order."""
