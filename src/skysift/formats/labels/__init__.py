"""Labelled datasets, one layout per file.

A layout's `read(folder, split)` gives None for a folder that is laid out otherwise.
"""
