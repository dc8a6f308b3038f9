"""What every layer uses: the current call, checks of arguments, wording, and writing files and plots."""
