package driver

import (
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"
)

type keyEvent = input.DispatchKeyEventParams

// canonicalKey gives the standard name of a key that has others in common use.
func canonicalKey(name string) string {
	switch strings.ToLower(name) {
	case "ctrl":
		return "Control"
	case "cmd", "command", "super", "win":
		return "Meta"
	case "option":
		return "Alt"
	case "controlormeta":
		if runtime.GOOS == "darwin" {
			return "Meta"
		}
		return "Control"
	case "esc":
		return "Escape"
	case "return":
		return "Enter"
	case "del":
		return "Delete"
	case "space":
		return " "
	case "up", "down", "left", "right":
		return "Arrow" + name
	default:
		return name
	}
}

func modifierBit(name string) int64 {
	bits := map[string]kb.Modifier{"Alt": kb.ModifierAlt, "Control": kb.ModifierCtrl, "Meta": kb.ModifierMeta, "Shift": kb.ModifierShift}
	return int64(bits[name])
}

// keyOfRune is the key that types a character. Beyond a US keyboard it has the character and no code.
func keyOfRune(r rune) kb.Key {
	if r == '\n' {
		r = '\r'
	}
	// Above ASCII, kb's table uses characters as stand-ins for named keys.
	if key, ok := kb.Keys[r]; ok && r <= unicode.MaxASCII {
		return *key
	}
	return kb.Key{Key: string(r), Text: string(r), Unmodified: string(r), Print: true}
}

func keyOfName(name string) (kb.Key, bool) {
	name = canonicalKey(name)
	if r, size := utf8.DecodeRuneInString(name); size == len(name) && size > 0 {
		return keyOfRune(r), true
	}
	for _, key := range kb.Keys {
		if strings.EqualFold(key.Key, name) || key.Code == name && !key.Shift {
			return *key, true
		}
	}
	return kb.Key{}, false
}

// strike is a key going down and up while some modifiers are held.
func strike(key kb.Key, held int64) (down, up keyEvent) {
	if key.Shift {
		held |= int64(kb.ModifierShift)
	}
	down = keyEvent{
		Type: input.DispatchKeyEventTypeRawKeyDown, Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.Windows, Modifiers: held,
	}
	if code, ok := map[string]int64{"Shift": 16, "Control": 17, "Alt": 18}[key.Key]; ok {
		down.WindowsVirtualKeyCode, down.Location = code, 1 // Pages expect one code for the left and the right key.
	}
	up = down
	up.Type = input.DispatchKeyEventTypeKeyUp
	if key.Print && held&^int64(kb.ModifierShift) == 0 {
		down.Type, down.Text, down.UnmodifiedText = input.DispatchKeyEventTypeKeyDown, key.Text, key.Unmodified
	}
	if command := macCommand(key.Key); command != "" && runtime.GOOS == "darwin" && held == int64(kb.ModifierMeta) {
		down.Commands = []string{command}
	}
	return down, up
}

// macCommand is the editing command of a key with Command held. On a Mac the menu bar runs these, not the page.
func macCommand(key string) string {
	return map[string]string{"a": "selectAll", "c": "copy", "v": "paste", "x": "cut", "z": "undo", "End": "moveToEndOfDocument"}[key]
}

// textEvents types a text key by key.
func textEvents(text string) (events []keyEvent) {
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		down, up := strike(keyOfRune(r), 0)
		events = append(events, down, up)
	}
	return events
}

// chordEvents presses a key with modifiers, written like Control+Shift+a.
func chordEvents(chord string) ([]keyEvent, error) {
	split := strings.LastIndex(chord[:max(0, len(chord)-1)], "+") // The last character may be the key +.
	var before, after []keyEvent
	var held int64
	for name := range strings.FieldsFuncSeq(chord[:split+1], func(r rune) bool { return r == '+' }) {
		modifier, _ := keyOfName(name)
		bit := modifierBit(modifier.Key)
		if bit == 0 {
			return nil, &problem{"/key may have only Control, Shift, Alt and Meta before a +", invalid}
		}
		down, up := strike(modifier, held)
		held |= bit
		down.Modifiers = held
		before, after = append(before, down), append([]keyEvent{up}, after...)
	}
	key, ok := keyOfName(chord[split+1:])
	if !ok {
		return nil, &problem{"/key is not a key: write it like Enter, ArrowDown or Control+a. For text, use chrome.page.type", invalid}
	}
	if held&int64(kb.ModifierShift) != 0 {
		key = variant(key, true)
	} else if held != 0 && unicode.IsUpper([]rune(key.Key)[0]) {
		key = variant(key, false) // Control+A is how people write Control+a.
	}
	down, up := strike(key, held)
	return append(append(before, down, up), after...), nil
}

// variant is the same key of the keyboard with or without Shift.
func variant(key kb.Key, shifted bool) kb.Key {
	for _, other := range kb.Keys {
		if other.Print && other.Code == key.Code && other.Shift == shifted {
			return *other
		}
	}
	return key
}

// ClipboardUse is what a key does with the clipboard.
type ClipboardUse int

// The uses.
const (
	LeavesClipboard ClipboardUse = iota
	Copies
	Pastes
)

// ClipboardUseOf tells what a chord does with the clipboard.
func ClipboardUseOf(chord string) ClipboardUse {
	events, _ := chordEvents(chord) // A chord that is not valid does nothing.
	for _, e := range events {
		command, shift := e.Modifiers&int64(kb.ModifierCtrl|kb.ModifierMeta) != 0, e.Modifiers&int64(kb.ModifierShift) != 0
		switch {
		case e.Key == "Paste", e.Code == "KeyV" && command, e.Key == "Insert" && shift:
			return Pastes
		case e.Key == "Copy", e.Key == "Cut", (e.Code == "KeyC" || e.Code == "KeyX") && command:
			return Copies
		}
	}
	return LeavesClipboard
}
