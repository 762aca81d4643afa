"""One module for each family of pages. A route gathers answers, and a template lays them out."""
