"""Where marks go. Positions are percentages, so a chart fits any width while its text keeps its size."""
