"""Oriented boxes, their overlap and their suppression."""
