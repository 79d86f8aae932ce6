"""Reading the files that users type and save, and finding the shipped ones."""
