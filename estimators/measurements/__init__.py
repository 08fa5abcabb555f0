"""POVMs, and designs that apply them to several copies."""
