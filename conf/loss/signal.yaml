# Judges the resynthesised sound, not the mask.
signal_error: 0.03
spectrum_error: 4.5
lost_speech: 2.5
erased_voice: 0.5
envelope_error: 1.5
flutter: 1
