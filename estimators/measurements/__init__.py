"""POVMs, their products over several systems, and designs that apply them to several copies."""
