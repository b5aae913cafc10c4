"""What any program needs: errors, files, progress bars, validation and formatting."""
