"""Scoring detections and saliency maps against labels."""
