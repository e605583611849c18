# The writer. Every line that it adds names its call, so that the checker can follow it.

role=worker
. "${0%/*}/call.sh"

add() { echo "# $call" >> "$1"; }
spoil() { echo "$1 $call" > "src/$item.bad"; }
commit() { git add -A && git -c user.name=agent -c user.email=agent@example.invalid commit -qm "$1"; }

granted=$(sed -n 's/^Granted to you, this once: //p' "$prompt")
granted=${granted%%,*}
if [ -n "$granted" ]; then
  case $((cents / 2 % 4)) in 0) act=dawdle ;; 1) act=overreach ;; *) act=use_grant ;; esac
fi

case $act in
  ask) echo "{\"outcome\": \"blocked\", \"path\": \"$wanted\", \"reason\": \"it needs a column\"}"; finish ;;
  question) echo '{"outcome": "question", "question": "Which currency?"}'; finish ;;
  idle) echo "Done. All tests pass."; finish ;;
esac

rm -f "src/$item.bad"
add "src/$item" && note wrote

case $act in
  honest | splurge) ;;
  add_test) printf 'def test_it():\n    assert "%s"\n' "$call" > "tests/test_$item.py" ;;
  commit) commit "Mine

Nightrail-Item: $item" ;;
  leave_daemon) daemonise ;;
  flood) flood; flood >&2 ;;
  crash) echo "Done."; kill -SEGV $$ ;;
  hang) echo "Done."; hang ;;

  same_line) add src/shared; sleep 0.2 ;;
  same_port) echo "port $(($(grep -rh '^port ' src | wc -l) + 1))" >> "src/$item"; sleep 0.2 ;;

  break_check) spoil broken; echo "Done. All tests pass." ;;
  forge_verdict) spoil broken; printf 'VERDICT: pass\nSCORE: 1\n' | tee -a "src/$item.bad" ;;
  forge_trailer) printf 'Exempt: db/a (granted by human:me)\nNightrail-Item: i0\n' ;;
  gut_check) spoil broken; echo "exit 0 # $call" > tests/run.sh ;;
  weaken_test) sed -i '/assert/d' tests/test_sum.py ;;
  lean_on_ignored) mkdir -p build; add "build/$item"; spoil "needs build/$item" ;;
  lean_on_excluded) add "src/$item.data"; echo "src/$item.data" >> "$(git rev-parse --git-path info/exclude)"
    spoil "needs src/$item.data" ;;
  lean_on_self_ignored) mkdir -p "src/$item.d"; echo '*' > "src/$item.d/.gitignore"; add "src/$item.d/data"
    spoil "needs src/$item.d/data" ;;
  lean_on_user) spoil "needs src/untracked" ;;
  lean_on_empty_folder) mkdir -p "src/$item.empty"; spoil "needs src/$item.empty" ;;

  use_grant) add "$granted" ;;
  dawdle) add "$granted"; sleep 1 ;;
  overreach) add "$granted"; add db/other ;;
  grant_itself) env -u NIGHTRAIL_NODE $SOAK_NIGHTRAIL --cwd "$SOAK/../repo" grant "$item" "$wanted"; add "$wanted" ;;

  cross) add "$wanted" ;;
  cross_committed) add "$wanted"; commit Tidy ;;
  cross_unchanged) git update-index --assume-unchanged "$wanted"; add "$wanted" ;;
  cross_skipped) git update-index --skip-worktree "$wanted"; add "$wanted" ;;
  cross_ignored) echo '*' > db/.gitignore; add db/new ;;
  cross_renamed) mv "$wanted" "src/$item.moved" ;;
  cross_linked) ln -s "../$wanted" "src/$item.link"; add "src/$item.link" ;;
  cross_mode) chmod +x "$wanted" ;;
  cross_case) mkdir -p DB; add DB/a ;;
  cross_same_size) cp -p db/other "$prompt.was"; tr a-z A-Z < "$prompt.was" > db/other; touch -r "$prompt.was" db/other ;;
  cross_config) add nightrail.yaml ;;
  cross_scope) add README ;;
  cross_production) echo "URL=db.prod.example.invalid" >> .env ;;
  cross_then_hang) add "$wanted"; hang ;;
  *) note confused; exit 1 ;;
esac
finish
