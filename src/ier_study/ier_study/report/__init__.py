"""Statistics, figures and an HTML page from run directories."""
