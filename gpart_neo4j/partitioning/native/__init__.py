"""The native partitioners, each in a child process, so that a crash or a hang ends only one job."""
