import Foundation
import Security

enum Keychain {
    private static var query: [CFString: Any] {
        [kSecClass: kSecClassGenericPassword, kSecAttrService: "account"]
    }

    static var account: String? {
        get {
            var found: CFTypeRef?
            let reading = query.merging([kSecReturnData: true]) { $1 }
            SecItemCopyMatching(reading as CFDictionary, &found)
            return (found as? Data).map { String(decoding: $0, as: UTF8.self) }
        }
        set {
            SecItemDelete(query as CFDictionary)
            if let newValue {
                let adding = query.merging([kSecValueData: Data(newValue.utf8)]) { $1 }
                SecItemAdd(adding as CFDictionary, nil)
            }
        }
    }
}
