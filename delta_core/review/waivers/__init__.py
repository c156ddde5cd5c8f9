"""Keeps the user's waivers with the lines that they cover, and carries them to CI in commits."""
