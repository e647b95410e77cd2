"""What every layer needs: messages, processes, files and C++ names."""
