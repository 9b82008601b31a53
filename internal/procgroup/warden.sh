# Reads "watch GROUP" and "forget GROUP" until its parent is gone, and then ends the groups that are left.
groups=' '
while read -r verb group; do
	case $verb$groups in
	watch*) groups="$groups$group " ;;
	*" $group "*) groups="${groups%%" $group "*} ${groups#*" $group "}" ;;
	esac
done
[ "$groups" = ' ' ] && exit
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done
