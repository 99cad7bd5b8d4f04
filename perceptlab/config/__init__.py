"""Recipes, options, and the classes that they may name."""
