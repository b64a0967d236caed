import Foundation
import Observation

/// The account is kept in the keychain, so it outlives the app's data.
@Observable
final class Session {
    private(set) var signedInAs = Keychain.account
    private(set) var isLoading = false
    private(set) var wasRefused = false

    @MainActor
    func signIn(email: String, password: String) async {
        isLoading = true
        try? await Task.sleep(for: .milliseconds(250))
        isLoading = false
        wasRefused = !accepts(email: email, password: password)
        if !wasRefused {
            Keychain.account = email
        }
        signedInAs = Keychain.account
    }

    func signOut() {
        Keychain.account = nil
        signedInAs = Keychain.account
    }

    private func accepts(email: String, password: String) -> Bool {
        guard email.contains("@") else { return false }
        guard password.count >= 8 else { return false }
        return true
    }
}
