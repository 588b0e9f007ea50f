"""What every layer needs of the machine: devices, memory, progress, atomic files and folders."""
