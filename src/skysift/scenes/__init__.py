"""Reading rasters: pixels, radiometry and georeference."""
