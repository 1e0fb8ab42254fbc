package certs

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func (b *bundle) addSystemRoots() {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return
	}
	defer func() { _ = windows.CertCloseStore(store, 0) }()
	var cert *windows.CertContext
	for {
		// Each call frees the certificate that it is given.
		if cert, err = windows.CertEnumCertificatesInStore(store, cert); err != nil {
			return
		}
		b.add(encodeCertificate(unsafe.Slice(cert.EncodedCert, cert.Length)))
	}
}
