# Takes methods that eprof never calls through a trait object out of those objects' tables, so that the linker can
# drop them. Of a `dyn Read` only `read` is left. The boards are built without `{:?}`.
/^\t\.(long|quad)\t_R.*(4Read1?[0-9]read_|5Write(14write|18write_all)_vectored|11StringError.*5Debug3fmt)/ { sub(/_R.*/, 0) }
{ print }
