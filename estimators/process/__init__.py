"""Process tomography: what sets the estimate of a channel apart from that of its Choi state."""
