"""Movies and contact sheets of a shot, for judging it by eye."""
