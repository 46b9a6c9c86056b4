#pragma once

/// Puts the other library to work, on this GIF file among other things.
bool neighbour_works(const char* picture);
