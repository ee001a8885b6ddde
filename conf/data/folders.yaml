# The bundled speech in generated noise, until data.speech and data.noise name folders.
speech: null
noise: null
