# shellcheck shell=sh disable=SC2154
# Finds the utilities once, before any command can put its own on PATH.
# Replies with those that are missing, the path of bash, and the environment.
v_find() {
	IFS=:
	for v_dir in $PATH; do
		if [ -f "$v_dir/$1" ] && [ -x "$v_dir/$1" ]; then
			eval "v_$1=\$v_dir/\$1"
			unset IFS
			return 0
		fi
	done
	unset IFS
	return 1
}
v_missing='' v_bash=''
for v_name in $v_needs; do
	v_find "$v_name" || v_missing="$v_missing $v_name"
done
v_find bash
printf '%s<%s%s|%s%s|' "$v_nonce" "$v_missing" "$v_nonce" "$v_bash" "$v_nonce"
export -p
printf '%s>' "$v_nonce"
