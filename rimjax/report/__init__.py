"""Text and plots of plain arrays and names."""
