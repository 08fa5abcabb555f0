"""What is unknown and what is seen: families of states, and the outcomes that they give."""
