/* ccache does not use its direct mode on a file that includes a header which mentions __TIME__.
 * In that mode it would return an object without asking nvshim whether a setting or a pass has
 * changed. nvshim names this header to ccache; nothing really includes it. */
