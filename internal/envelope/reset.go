package envelope

// Reset returns an envelope with its requeue count at 0 and every other byte as it was. Any other body
// is returned as it is, with false.
func Reset(body []byte) (reset []byte, isEnvelope bool) {
	start := 0
	if len(body) > 3 && string(body[:3]) == "\ufeff" {
		start = 3
	}
	var hasPayload bool
	copied := 0
	err := scan(body[start:], func(m member) {
		hasPayload = hasPayload || m.is("Payload")
		if !m.is("RequeueCount") {
			return
		}
		if reset == nil {
			reset = make([]byte, 0, len(body))
		}
		end := start + m.end
		reset, copied = append(append(reset, body[copied:end-len(m.value)]...), '0'), end
	})
	if err != nil || !hasPayload || reset == nil {
		return body, false
	}
	return append(reset, body[copied:]...), true
}
