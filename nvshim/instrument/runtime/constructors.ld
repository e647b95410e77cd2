/* Every unit holds a copy of the link-host code, but its constructors must run once. This takes
   them away from the C library; callbacks.c runs those of the copy that the linker chose. */
SECTIONS
{
  .data.rel.ro.nvshim 0 : ALIGN(8)
  {
    __nvshim_constructors = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    QUAD(0)
  }
}
