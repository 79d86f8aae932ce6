"""The reports on bags: verdicts, pages, plots and CSV."""
