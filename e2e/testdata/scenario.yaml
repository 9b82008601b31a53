# Every transport runs these steps in order, in a session of its own, and each step must give them all the same envelope.
#
# $SITE is a site that the guard allows, and $BLOCKED one that it does not. The surface "echo" is published, and its
# executor has been killed. "has" lists texts that the envelope holds, and "varies" the keys whose values may differ,
# as call_id and tab_id always do.

- name: open a page
  command: chrome.nav.open_url
  args: '{"url":"$SITE/hello"}'
  code: ahcp.ok
  has: ['"title":"Héllo & welcome"', '"status":200']

- name: read it
  command: chrome.page.read_structure
  code: ahcp.ok
  has: ['heading \"Greetings\"', 'button \"Wave\" @e']

- name: list the tabs, by the tool's name and with the right AGIN
  command: chrome_tab_list
  agin: agin_example_public_id
  code: ahcp.ok
  has: ['"command_id":"chrome.tab.list"', '"count":1', '$SITE/hello']
  varies: [window_id]

- name: bookmark it
  command: chrome.bookmark.add
  args: '{"title":"<b>\"Hi\"</b> 日本","url":"$SITE/hello"}'
  call_id: bookmark
  code: ahcp.ok

- name: repeat that call
  command: chrome.bookmark.add
  args: '{"url":"$SITE/hello", "title":"<b>\"Hi\"</b> 日本"}'
  call_id: bookmark
  code: ahcp.ok
  has: ['"replayed":true']

- name: find the one bookmark
  command: chrome.bookmark.list
  code: ahcp.ok
  has: ['"title":"<b>\"Hi\"</b> 日本"', '"count":1']

- name: find the page in the history
  command: chrome.history.search
  args: '{"query":"hello"}'
  code: ahcp.ok
  has: ['"url":"$SITE/hello"']
  varies: [last_visit]

- name: unknown command
  command: chrome.tab.lsit
  code: ahcp.not_found
  has: ['did you mean chrome.tab.list']

- name: bad arguments
  command: chrome.bookmark.add
  args: '{"title":7,"colour":"red"}'
  code: ahcp.invalid_argument
  has: ['/colour is not a known field', '/title must be string', '/url is required']

- name: bad JSON, a key twice
  command: chrome.nav.open_url
  args: '{"url":"$SITE/hello","url":"$BLOCKED/"}'
  code: ahcp.invalid_argument
  has: ['duplicate key at /url']

- name: bad JSON, not an object
  command: chrome.nav.open_url
  args: '["$SITE/hello"]'
  code: ahcp.invalid_argument
  has: ['must be a JSON object']

- name: bad JSON, a number that would cost too much
  command: chrome.history.search
  args: '{"limit":1e9999999}'
  code: ahcp.too_large
  has: ['at /limit']

- name: no token
  command: chrome.tab.list
  anonymous: true
  code: ahcp.unauthenticated

- name: wrong AGIN
  command: chrome.tab.list
  agin: agin_someone_else
  code: ahcp.permission_denied

- name: executor gone
  command: echo.say
  args: '{"text":"anyone there?"}'
  code: ahcp.unavailable
  has: ['"retryable":true']

- name: blocked target
  command: chrome.nav.open_url
  args: '{"url":"$BLOCKED/"}'
  code: ahcp.ssrf_blocked
  has: ['ahcp allow 127.0.0.1:', '"retryable":false']

- name: timeout
  command: chrome.nav.open_url
  args: '{"url":"$SITE/never"}'
  timeout_ms: 1500
  code: ahcp.timeout
  has: ['within 1.5s', '"retryable":false']

- name: the session goes on
  command: chrome.nav.open_url
  args: '{"url":"$SITE/hello?again"}'
  code: ahcp.ok
  has: ['"url":"$SITE/hello?again"']
