"""The clustering commands."""

import typer

commands = typer.Typer()
