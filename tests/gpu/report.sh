# shellcheck shell=bash
# The report of a run on a GPU, in the file $report. It is written as the run goes, and it is also
# the record from which a later run knows what has passed.

: "${report:?}"

# section TITLE: what the report says under that heading, the heading included.
section() { [[ ! -f $report ]] || awk -v want="## $1" '/^## / { on = $0 == want } on' "$report"; }

# verdict TITLE: passed, FAILED or skipped; nothing for a step that did not end.
verdict() { section "$1" | sed -nE 's/^\*\*(passed|FAILED|skipped)\*\*.*/\1/p'; }

cause() { if (($1 == 124)); then echo 'for lack of time'; else echo "with status $1"; fi; }

# start_report TITLE...: a new report, which keeps these sections of the old one.
start_report() {
  local title kept
  kept=$(for title in "$@"; do
    section "$title" | grep '' || continue
    [[ -n $(verdict "$title") ]] || printf '```\n\n**FAILED**: the run was interrupted.\n\n'
  done)
  [[ ! -f $report ]] || (($# > 0)) || mv "$report" "$report.old"
  printf '# opcost on a GPU\n\n%s\n\n%s' "$(date -u '+%Y-%m-%d %H:%M UTC')" "${kept:+$kept$'\n\n'}" >"$report"
}

skip() { printf '## %s\n\n**skipped**: %s.\n\n' "$1" "$2" >>"$report"; }

# step TITLE COMMAND...: runs it, and adds its output and its verdict.
step() {
  local title=$1 start=$SECONDS status=0 outcome='**passed**'
  echo "== $title" >&2
  printf '## %s\n\n```text\n' "$title" >>"$report"
  "${@:2}" 2>&1 | tee -a "$report" || status=$?
  ((status == 0)) || outcome="**FAILED** $(cause "$status")"
  printf '```\n\n%s, after %d s.\n\n' "$outcome" $((SECONDS - start)) >>"$report"
  return "$status"
}

# conclude TITLE...: writes the result over these steps. Fails unless none of them failed.
conclude() {
  local title failed='' absent='' result='Passed on real hardware.'
  for title in "$@"; do
    case $(verdict "$title") in
      passed) ;;
      FAILED) failed+="$title; " ;;
      *) absent+="$title; " ;;
    esac
  done
  [[ -z $absent ]] || result='Incomplete: nothing failed, but parts were not run.'
  [[ -z $failed ]] || result="NOT passed. Failed: ${failed%; }."
  local gaps
  gaps=$(
    [[ -z $absent ]] || echo "- ${absent%; }"
    sed -nE 's/.*(not run: |opcost: (skipped|left out) )/- /p; s/.* (\S+)  skipped: /- \1: /p' \
      "$report" | sort -u
  )
  printf '## Not run\n\n%s\n\n## Result\n\n%s This run took %d s.\n' \
    "${gaps:-Nothing.}" "$result" "$SECONDS" >>"$report"
  printf '%s\n' "${gaps:+Not run:$'\n'$gaps$'\n'}$result The report is in $report" >&2
  [[ -z $failed ]]
}
