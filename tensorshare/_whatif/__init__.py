"""Finds which sharing changes the results of a program, by running it again with each fix."""
