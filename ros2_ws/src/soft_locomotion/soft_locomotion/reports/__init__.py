"""What every report is made of: a page, figures, JSON and CSV, and the folder that takes them."""
