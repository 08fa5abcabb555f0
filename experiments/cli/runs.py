"""The runs commands."""

import typer

commands = typer.Typer()
