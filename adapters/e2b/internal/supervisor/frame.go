package supervisor

import (
	"encoding/binary"
	"errors"
	"io"
)

// kind is the first byte of a frame. A 64-bit number, a 32-bit length and that
// many bytes of payload follow.
type kind byte

// Frames to the supervisor. Getting one twice has the effect of getting it
// once, so a request whose answer was lost is simply sent again.
const (
	kindKillOthers kind = 'T'
	kindTimeout    kind = 'D' // number: milliseconds until SIGTERM; payload: those from then until SIGKILL, in decimal
	kindCommand    kind = 'C' // number: variables; payload: folder, streams, variables and argv, parted by NUL
	kindInput      kind = 'I' // number: offset of the payload in the input
	kindEndInput   kind = 'E'
	kindAck        kind = 'A' // number: bytes of the supervisor's frames that we have handled
	kindSignal     kind = 'S' // number: serial; payload: the signal
	kindResize     kind = 'W' // number: rows<<16 | columns
	kindBreak      kind = 'B' // number: the descriptor whose reader is gone
	kindQuit       kind = 'Q'
)

// Frames from the supervisor. It keeps each until it is acknowledged.
const (
	kindHello  kind = 'H'
	kindOutput kind = 'O' // number: descriptor
	kindCredit kind = 'K' // number: bytes of input that the command has taken
	kindExit   kind = 'X' // number: exit status; payload: not empty if the command met its timeout
	kindFailed kind = 'F' // payload: why the command was not started
)

const (
	headerSize = 13
	maxPayload = 64 << 10
	// window bounds what the supervisor holds in memory, in each direction.
	window = 8 << 20
	// ackStep is how much either side handles before it says so.
	ackStep = 1 << 20
)

var errGarbled = errors.New("the command's supervisor sent something unreadable")

type frame struct {
	kind    kind
	number  uint64
	payload []byte
}

func (f frame) size() int { return headerSize + len(f.payload) }

func appendFrames(packet []byte, frames []frame) []byte {
	for _, f := range frames {
		packet = append(packet, byte(f.kind))
		packet = binary.BigEndian.AppendUint64(packet, f.number)
		packet = binary.BigEndian.AppendUint32(packet, uint32(len(f.payload)))
		packet = append(packet, f.payload...)
	}
	return packet
}

// readFrame returns a whole frame or none. The payload lies in buf.
func readFrame(r io.Reader, buf *[maxPayload]byte) (frame, error) {
	header := buf[:headerSize]
	if _, err := io.ReadFull(r, header); err != nil {
		return frame{}, err
	}
	f := frame{kind: kind(header[0]), number: binary.BigEndian.Uint64(header[1:])}
	length := binary.BigEndian.Uint32(header[9:])
	if length > maxPayload {
		return frame{}, errGarbled
	}
	f.payload = buf[:length]
	_, err := io.ReadFull(r, f.payload)
	return f, err
}
