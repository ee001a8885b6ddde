# Twenty epochs on one device.
{}
