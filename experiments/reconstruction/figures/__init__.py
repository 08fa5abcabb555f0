"""Figures of an estimated state. Each draws into what it is given, or into a new pyplot figure."""
