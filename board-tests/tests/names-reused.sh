# A library that takes the place of one that was closed does not inherit its names.
# boards: armv7 s390x aarch64
# needs: debian
install_debian
cc_glibc loads loads.c
cc_glibc a.so library.c -shared -fPIC -DEXPORTED=in_a
cc_glibc b.so library.c -shared -fPIC -DEXPORTED=in_b
profile rows './loads ./a.so in_a ./b.so in_b'
named rows a.so in_a
named rows b.so in_b
eprof script -i rows.data -F ip,sym | awk '$2 ~ /^in_/ && !seen[$0]++ && ++names[$1] == 2 { print }' >reused
match reused in_b
