# awk -v total=N -f names.awk -f mangled.awk: assembler for N functions with C++ names, which never run.
function part(text) { return length(text) text }

function capital(text) { return toupper(substr(text, 1, 1)) substr(text, 2) }

BEGIN {
	kinds = split("v i PKcj RKS0_ RKSt6vectorIiSaIiEE RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", parameters)
	print ".text\n.p2align 4"
	for (i = 0; i < total; i++) {
		if (i % 16 == 0) class = part(word()) part(capital(word()) capital(word()) i / 16)
		symbol = "_ZN" class part(word() capital(word()) i % 16) "E" parameters[1 + below(kinds)]
		printf ".globl %s\n.type %s, %%function\n%s: .space 16\n.size %s, 16\n", symbol, symbol, symbol, symbol
	}
}
