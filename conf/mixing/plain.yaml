# Speech and noise as they were recorded.
{}
