"""From the data as users hold them to the columns that the samplers see."""
