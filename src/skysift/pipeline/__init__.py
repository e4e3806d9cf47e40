"""From a prepared scene to its objects: blocks, screening, regions and joining."""
