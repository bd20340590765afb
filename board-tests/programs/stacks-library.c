volatile unsigned in_library_calls;

void in_library(void (*back)(void))
{
	for (volatile unsigned i = 0; i < 5; i++)
		in_library_calls++;
	back();
	in_library_calls++;
}
